package io.sparkyard.spark;

import java.net.URI;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * The local file system, for the event log that the launcher ships. Hadoop's own starts a chmod
 * process for each file and folder, and so several while a SparkContext is being made.
 */
public final class EventFolder extends RawLocalFileSystem {
  private static final URI ROOT = URI.create("sparkyard-events:///");

  /** Called by Hadoop. */
  public EventFolder() {}

  @Override
  public URI getUri() {
    return ROOT;
  }

  @Override
  public String getScheme() {
    return ROOT.getScheme();
  }

  /** The folder is closed to other users as a whole. */
  @Override
  public void setPermission(Path path, FsPermission permission) {}
}
