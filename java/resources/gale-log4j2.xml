<?xml version="1.0" encoding="UTF-8"?>
<!-- Lines look like Gale's own, so that one log reads and searches alike. -->
<Configuration shutdownHook="disable">
  <Appenders>
    <Console name="standardError" target="SYSTEM_ERR">
      <PatternLayout pattern="%d{yyyy-MM-dd'T'HH:mm:ss.SSSSSS}{UTC}Z %5level %thread %logger: %message%n"/>
    </Console>
  </Appenders>
  <Loggers>
    <!-- The submitter logs all settings, secrets too. -->
    <Logger name="org.apache.storm.StormSubmitter" level="warn"/>
    <Logger name="org.apache.storm.metrics2" level="warn"/>
    <Logger name="org.apache.storm.validation" level="warn"/>
    <Root level="info">
      <AppenderRef ref="standardError"/>
    </Root>
  </Loggers>
</Configuration>
