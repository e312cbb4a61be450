package io.sparkyard.spark.warm;

import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.regex.Pattern;
import py4j.reflection.CurrentThreadClassLoadingStrategy;
import py4j.reflection.ReflectionUtil;

/**
 * Notes the classes that a run's Python names. Through py4j it can call any static method, and no check could look at
 * all that those may change. So a JVM is kept only if all the classes are known to be harmless.
 */
final class PythonCalls extends CurrentThreadClassLoadingStrategy {
  /** What PySpark itself calls, plain values, and classes whose effects {@link Leftovers} undoes or finds. */
  private static final Pattern KNOWN = Pattern.compile(String.join("|",
      "org.apache.spark.(\\w+|util.Utils|(api|ml|mllib|resource|storage|streaming).\\S+)",
      "org.apache.spark.sql.(?!types.UDTRegistration)(\\w+|(api|avro|classic|expressions|internal|protobuf|streaming|types).\\S+)",
      "org.apache.spark.sql.catalyst.(analysis.UnresolvedAttribute|(expressions|trees|util).\\w+)",
      "org.apache.spark.sql.execution.(python|streaming.sources|datasources.v2.python).\\S+",
      "org.apache.hadoop.(conf.Configuration|fs.(Path|FileSystem|FileUtil|permission.\\w+)|io.(IOUtils|Text|\\w*Writable))",
      "org.apache.(log4j|logging.log4j).(Level|Logger|LogManager)|org.slf4j.LoggerFactory",
      "java.lang.(Boolean|Byte|Character|Double|Float|Integer|Long|Math|Object|Short|String|System)",
      "java.util.(\\w*(List|Map|Set)|Arrays|Collections|Locale|Properties|TimeZone|UUID)",
      "java.(io.File|math.\\w+|net.URI|sql.(Date|Timestamp)|time.\\w+)",
      "scala.(Option|Tuple\\d+|collection.\\S+|jdk.\\S+)|py4j.\\S+").replace(".", "\\."));

  private final Set<String> unknown = new ConcurrentSkipListSet<>();

  PythonCalls() {
    ReflectionUtil.setClassLoadingStrategy(this);
  }

  @Override
  public Class<?> classForName(String name) throws ClassNotFoundException {
    Class<?> type = super.classForName(name);
    // PySpark names exceptions in order to tell them apart. A Scala object's class is that of its companion with a $.
    if (!Throwable.class.isAssignableFrom(type) && !KNOWN.matcher(type.getName().replace("$", "")).matches()) {
      unknown.add(type.getName());
    }
    return type;
  }

  Set<String> unknownClasses() {
    return unknown;
  }
}
