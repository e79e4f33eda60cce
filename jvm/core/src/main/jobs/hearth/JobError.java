package hearth;

/** A failure that one message explains, so that a stack trace would only hide it. */
final class JobError extends RuntimeException {
  private static final long serialVersionUID = 1;

  JobError(String message) {
    super(message);
  }

  /** The server finds a job's cause by this prefix. */
  void print() {
    System.err.println("Hearth: job failed: " + getMessage());
  }
}
