-- KEYS: the hash that names the layout, then the others of that layout. ARGV: the layout.
-- Returns whether the eviction policy could be checked.
local memory = redis.pcall('INFO', 'memory')
if type(memory) == 'string' and memory:find('maxmemory_policy:allkeys') and not memory:find('\nmaxmemory:0\r') then
  return redis.error_reply('DENIED this server may evict any key, and so lose state; set its maxmemory-policy to noeviction')
end
local layout = redis.call('HGET', KEYS[1], 'layout')
if layout and layout ~= ARGV[1] then
  return redis.error_reply('DENIED ' .. KEYS[1] .. ' has the layout `' .. layout .. '`, and this Gale reads `' .. ARGV[1] .. '`')
end
if not layout then
  for _, key in ipairs(KEYS) do
    if redis.call('EXISTS', key) == 1 then
      return redis.error_reply('DENIED the key ' .. key .. ' holds other data; remove it, or choose another name')
    end
  end
  if type(memory) == 'table' and (memory.err:find('permission') or memory.err:find("can't run")) then
    return redis.error_reply('DENIED this user may not run INFO, which tells whether the server evicts keys; grant it +info')
  end
  redis.call('HSET', KEYS[1], 'layout', ARGV[1])
end
return type(memory) == 'string' and 1 or 0
