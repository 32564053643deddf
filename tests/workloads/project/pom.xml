<?xml version="1.0" encoding="UTF-8"?>
<!-- Versions are those of Debian's repository. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId>
  <artifactId>shop</artifactId>
  <version>1</version>
  <properties>
    <maven.compiler.source>8</maven.compiler.source>
    <maven.compiler.target>8</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency>
      <groupId>sigwalk</groupId>
      <artifactId>sigwalk</artifactId>
      <version>${sigwalk.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter-engine</artifactId>
      <version>debian</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
  <build>
    <plugins>
      <plugin><artifactId>maven-resources-plugin</artifactId><version>${resources.version}</version></plugin>
      <plugin><artifactId>maven-compiler-plugin</artifactId><version>${compiler.version}</version></plugin>
      <plugin><artifactId>maven-surefire-plugin</artifactId><version>${surefire.version}</version></plugin>
    </plugins>
  </build>
</project>
