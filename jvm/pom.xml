<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>hearth</groupId>
  <artifactId>jvm</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <description>
    Hearth's Java. This build is for tests and editors. Users never run it: the binary embeds each module's src/main,
    and compiles it against the installed engine with that engine's JDK.

    The engines provide every library. A module names just the jars that it compiles or tests against, and excludes
    their own dependencies, which would be hundreds of downloads. Versions follow crates/images/locks.
  </description>

  <modules>
    <module>core</module>
    <module>hadoop</module>
    <module>hive</module>
    <module>pig</module>
    <module>spark-examples</module>
    <module>trino</module>
    <module>trust-store</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <!-- Not "release", which cannot be combined with exporting a package of the JDK. -->
    <maven.compiler.source>17</maven.compiler.source>
    <maven.compiler.target>17</maven.compiler.target>
    <hadoop.version>3.4.2</hadoop.version>
    <hive.version>2.3.10</hive.version>
    <jetty.version>9.4.57.v20241219</jetty.version>
    <scala.version>2.12.18</scala.version>
    <spark.version>3.5.5</spark.version>
    <trino.version>434</trino.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter</artifactId>
      <version>5.14.5</version><scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <groupId>org.codehaus.mojo</groupId><artifactId>build-helper-maven-plugin</artifactId><version>3.6.2</version>
        </plugin>
        <plugin><artifactId>maven-clean-plugin</artifactId><version>3.5.0</version></plugin>
        <plugin><artifactId>maven-jar-plugin</artifactId><version>3.5.1</version></plugin>
        <plugin><artifactId>maven-resources-plugin</artifactId><version>3.5.0</version></plugin>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.16.0</version>
          <configuration>
            <!-- As in crates/images/src/jvm/jar.rs. -->
            <proc>none</proc>
            <showWarnings>false</showWarnings>
            <compilerArgs><arg>--add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED</arg></compilerArgs>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.6.1</version>
          <configuration>
            <argLine>-XX:TieredStopAtLevel=1</argLine>
            <forkedProcessTimeoutInSeconds>300</forkedProcessTimeoutInSeconds>
            <environmentVariables>
              <_SPARK_AUTH_SECRET>the tests' secret</_SPARK_AUTH_SECRET>
              <LC_ALL>C.UTF-8</LC_ALL>
            </environmentVariables>
          </configuration>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>
