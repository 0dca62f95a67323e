local marker, writer, number, width = KEYS[#KEYS], ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[4])
local last = redis.call('GET', marker)
if last then
  local its_writer, its_number, its_errors = cmsgpack.unpack(last)
  if its_writer == writer and its_number >= number then return its_errors end
end
local errors = {}
local function mark() redis.call('SET', marker, cmsgpack.pack(writer, number, errors), 'EX', 604800) end
-- The marker is written first, so that a full or read-only server refuses the whole script.
mark()
for i = 1, #KEYS - 1 do
  local reply = redis.pcall(ARGV[3], KEYS[i], unpack(ARGV, 5 + (i - 1) * width, 4 + i * width))
  if type(reply) == 'table' and reply.err then errors[#errors + 1] = {i - 1, reply.err} end
end
if #errors > 0 then mark() end
return errors
