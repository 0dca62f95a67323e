-- KEYS: the intents. ARGV: the txid, the attempt, the task, a random number, the keys.
-- Returns each earlier intent's txid, attempt, task and keys, or nil if the caller is fenced.
local txid, attempt = tonumber(ARGV[1]), tonumber(ARGV[2])
if tonumber(redis.call('HGET', KEYS[1], 'attempt') or 0) > attempt then return false end
redis.call('HSET', KEYS[1], 'attempt', ARGV[2], table.concat(ARGV, ' ', 1, 4), ARGV[5])
local earlier = {}
for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
  local its_txid, its_attempt, its_task = field:match('^(%d+) (%d+) (%d+) ')
  if its_txid and tonumber(its_txid) < txid then
    redis.call('HDEL', KEYS[1], field)
  elseif its_txid and tonumber(its_attempt) < attempt then
    earlier[#earlier + 1] = { its_txid, its_attempt, its_task, redis.call('HGET', KEYS[1], field) }
  end
end
return earlier
