// A spout and a bolt on Storm's storm.js.
const storm = require("storm");

class Count extends storm.Spout {
  initialize(conf, context, done) {
    this.due = [...Array(conf.count).keys()];
    this.logInfo("a log message before the pid");
    done();
  }

  nextTuple(done) {
    const n = this.due.pop();
    if (n === undefined) {
      this.sendMsgToParent({ command: "finish" });
      done();
    } else {
      this.emit({ tuple: [n], id: n }, done);
    }
  }

  fail(n, done) {
    this.due.push(n);
    done();
  }

  ack(n, done) {
    done();
  }

  activate(done) {
    done();
  }

  deactivate(done) {
    done();
  }
}

class Double extends storm.BasicBolt {
  process(tuple, done) {
    const emit = { tuple: [2 * tuple.values[0]], anchorTupleId: tuple.id };
    setImmediate(() => this.emit(emit, (tasks) => done(tasks.length !== 1)));
  }
}

new { Count, Double }[process.argv[2]]().run();
