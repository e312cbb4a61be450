package io.sparkyard.spark;

import org.apache.spark.SparkContext;
import org.apache.spark.SparkException;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.resource.ResourceProfile$;
import org.apache.spark.resource.ResourceProfileManager;

/** Knows one resource profile: the executor size that the run was admitted with. */
final class SingleProfileManager extends ResourceProfileManager {
  private SingleProfileManager(SparkContext context) {
    super(context.conf(), context.listenerBus());
  }

  /**
   * Spark derives its default profile before it looks for a cluster manager, and has no call to
   * replace it. Left alone, task slots and dynamic allocation would go by the application's sizes.
   */
  static void install(SparkContext context) throws SparkException {
    ResourceProfile$.MODULE$.clearDefaultProfile();
    try {
      Fields.of(SparkContext.class, "_resourceProfileManager").set(context, new SingleProfileManager(context));
    } catch (ReflectiveOperationException e) {
      throw new SparkException("Sparkyard does not support Spark " + context.version(), e);
    }
  }

  @Override
  public boolean isSupported(ResourceProfile profile) {
    if (profile.id() != ResourceProfile.DEFAULT_RESOURCE_PROFILE_ID()) {
      throw Scala.<RuntimeException>raise(new SparkException(
          "Sparkyard gives all executors of a run one size, so it takes no ResourceProfile. Remove withResources,"
              + " and size the run with spark.executor.cores, spark.executor.memory and spark.task.cpus."));
    }
    return true;
  }
}
