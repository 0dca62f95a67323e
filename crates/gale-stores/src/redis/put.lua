-- KEYS: the records, the values. ARGV: each key, then each record, then each value ('' for none).
-- Returns how many it has refused.
local count = #ARGV / 3
local stored = redis.call('HMGET', KEYS[1], unpack(ARGV, 1, count))
local records, values, removed, written, valued = {}, {}, {}, 0, 0
local match, tonumber, ARGV = string.match, tonumber, ARGV
for index = 1, count do
  local key, record, value, old = ARGV[index], ARGV[count + index], ARGV[2 * count + index], stored[index]
  if not old or tonumber(match(old, '^%d+')) <= tonumber(match(record, '^%d+')) then
    records[written + 1], records[written + 2], written = key, record, written + 2
    if value == '' then
      removed[#removed + 1] = key
    else
      values[valued + 1], values[valued + 2], valued = key, value, valued + 2
    end
  end
end
-- A script that fails is not rolled back. The records go last, so that a replay then writes all of it again.
if valued > 0 then redis.call('HSET', KEYS[2], unpack(values)) end
if #removed > 0 then redis.call('HDEL', KEYS[2], unpack(removed)) end
if written > 0 then redis.call('HSET', KEYS[1], unpack(records)) end
return count - written / 2
