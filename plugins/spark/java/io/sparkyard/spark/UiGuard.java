package io.sparkyard.spark;

import java.io.IOException;
import org.apache.commons.codec.digest.DigestUtils;

/**
 * Closes Spark's UI to whoever lacks the run's key, which only Sparkyard's proxy sends. Spark 3.5
 * and 4 take filters of different packages, so each has a class of its own.
 */
public abstract class UiGuard {
  private static final String HEADER = "Sparkyard-Ui-Key";
  private static final String PARAMETER = "digest";
  private static final String REFUSAL = "Open this page from Sparkyard's web UI, or with `sparkyard run ui`.\n";
  private static final int FORBIDDEN = 403;

  /** The SHA-256 of the key, since whoever runs a query can read the settings. */
  volatile String digest;

  private UiGuard() {}

  final boolean admits(String shown) {
    return shown != null && DigestUtils.sha256Hex(shown).equals(digest);
  }

  /** The guard of Spark 4. */
  public static final class Jakarta extends UiGuard implements jakarta.servlet.Filter {
    /** Called by Jetty. */
    public Jakarta() {}

    @Override
    public void init(jakarta.servlet.FilterConfig config) {
      digest = config.getInitParameter(PARAMETER);
    }

    @Override
    public void doFilter(jakarta.servlet.ServletRequest request, jakarta.servlet.ServletResponse response,
        jakarta.servlet.FilterChain chain) throws IOException, jakarta.servlet.ServletException {
      if (admits(((jakarta.servlet.http.HttpServletRequest) request).getHeader(HEADER))) {
        chain.doFilter(request, response);
        return;
      }
      ((jakarta.servlet.http.HttpServletResponse) response).setStatus(FORBIDDEN);
      response.setContentType("text/plain");
      response.getWriter().write(REFUSAL);
    }
  }

  /** The guard of Spark 3.5. */
  public static final class Javax extends UiGuard implements javax.servlet.Filter {
    /** Called by Jetty. */
    public Javax() {}

    @Override
    public void init(javax.servlet.FilterConfig config) {
      digest = config.getInitParameter(PARAMETER);
    }

    @Override
    public void doFilter(javax.servlet.ServletRequest request, javax.servlet.ServletResponse response,
        javax.servlet.FilterChain chain) throws IOException, javax.servlet.ServletException {
      if (admits(((javax.servlet.http.HttpServletRequest) request).getHeader(HEADER))) {
        chain.doFilter(request, response);
        return;
      }
      ((javax.servlet.http.HttpServletResponse) response).setStatus(FORBIDDEN);
      response.setContentType("text/plain");
      response.getWriter().write(REFUSAL);
    }
  }
}
