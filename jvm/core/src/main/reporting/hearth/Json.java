package hearth;

import com.fasterxml.jackson.databind.ObjectMapper;

/** A mapper keeps what it has learnt of each class, so there is one. */
final class Json {
  static final ObjectMapper MAPPER = new ObjectMapper();

  private Json() {}
}
