<?xml version="1.0" encoding="UTF-8"?>
<!-- Workers write to their own files; daemons and clients, which have none, to standard output. -->
<Configuration>
  <Appenders>
    <Select>
      <SystemPropertyArbiter propertyName="worker.port">
        <File name="out" fileName="${sys:workers.artifacts}/${sys:storm.id}/${sys:worker.port}/${sys:logfile.name}">
          <PatternLayout pattern="%d %p %c{1} %m%n"/>
        </File>
      </SystemPropertyArbiter>
      <DefaultArbiter>
        <Console name="out">
          <PatternLayout pattern="%d %p %c{1} %m%n"/>
        </Console>
      </DefaultArbiter>
    </Select>
  </Appenders>
  <Loggers>
    <Root level="warn">
      <AppenderRef ref="out"/>
    </Root>
  </Loggers>
</Configuration>
