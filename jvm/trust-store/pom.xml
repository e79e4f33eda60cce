<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>hearth</groupId><artifactId>jvm</artifactId><version>1</version></parent>
  <artifactId>trust-store</artifactId>
  <description>The program with which the installer has Maven trust the system's certificates. It is run from source.</description>
</project>
