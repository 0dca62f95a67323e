# A spout and a bolt on Storm's storm.rb.
require "storm"

class Count < Storm::Spout
  def open(conf, _context)
    @due = (0...conf["count"]).to_a
  end

  def nextTuple
    n = @due.pop
    n ? emit([n], id: n) : send_msg_to_parent(command: :finish)
  end

  def fail(n)
    @due.push(n)
  end
end

class Double < Storm::Bolt
  def process(tuple)
    raise "no task ids" unless emit([2 * tuple.values[0]], anchor: tuple).length == 1

    ack(tuple)
  end
end

Object.const_get(ARGV[0]).new.run
