package io.sparkyard.spark;

import io.sparkyard.spark.Report.Counts;
import org.apache.spark.Resubmitted$;
import org.apache.spark.Success$;
import org.apache.spark.scheduler.JobSucceeded$;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;

/** Counts jobs, stages and tasks. Only the listener bus writes. */
final class ProgressListener extends SparkListener {
  private volatile Counts jobs = Counts.NONE;
  private volatile Counts stages = Counts.NONE;
  private volatile Counts tasks = Counts.NONE;

  Report.Progress progress(WorkListener work) {
    return new Report.Progress(jobs, stages, tasks, work.toJson());
  }

  @Override
  public void onJobStart(SparkListenerJobStart event) {
    jobs = jobs.started();
  }

  @Override
  public void onJobEnd(SparkListenerJobEnd event) {
    boolean success = event.jobResult() instanceof JobSucceeded$;
    jobs = jobs.ended(success, !success);
  }

  @Override
  public void onStageSubmitted(SparkListenerStageSubmitted event) {
    stages = stages.started();
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted event) {
    boolean success = event.stageInfo().failureReason().isEmpty();
    stages = stages.ended(success, !success);
  }

  @Override
  public void onTaskStart(SparkListenerTaskStart event) {
    tasks = tasks.started();
  }

  /** A killed task is neither a success nor a failure, and a resubmitted one has ended before. */
  @Override
  public void onTaskEnd(SparkListenerTaskEnd event) {
    if (!(event.reason() instanceof Resubmitted$)) {
      boolean success = event.reason() instanceof Success$;
      tasks = tasks.ended(success, !success && !event.taskInfo().killed());
    }
  }
}
