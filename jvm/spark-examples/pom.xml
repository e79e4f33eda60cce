<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>hearth</groupId><artifactId>jvm</artifactId><version>1</version></parent>
  <artifactId>spark-examples</artifactId>
  <description>spark-examples.jar: stand-ins for Apache's examples, which the packaged Spark lacks.</description>

  <dependencies>
    <dependency>
      <groupId>org.apache.spark</groupId><artifactId>spark-common-utils_2.12</artifactId>
      <version>${spark.version}</version><scope>provided</scope>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId><artifactId>spark-core_2.12</artifactId>
      <version>${spark.version}</version><scope>provided</scope>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency>
      <groupId>org.scala-lang</groupId><artifactId>scala-library</artifactId>
      <version>${scala.version}</version><scope>provided</scope>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
  </dependencies>
</project>
