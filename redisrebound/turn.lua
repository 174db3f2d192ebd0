-- Lengthens a key's pause, or else reserves its next permit. Times are in microseconds.
-- It returns the wait, and 1 if that is for a permit or 0 if it is for a pause.
local key = KEYS[1]
local hold, every, burst = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])

-- 285 years: exact in a Lua number, and within a time.Duration.
local longest = 9e15

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]

-- The hash says how long the reservations and the pause would last, as of "at".
-- Had it their ends, a clock that is set back would hold the fleet for that long.
local saved = redis.call('HMGET', key, 'at', 'turns', 'pause')
local passed = math.max(now - (saved[1] or now), 0)
local turns = math.max((saved[2] or 0) - passed, 0)
local pause = math.max((saved[3] or 0) - passed, math.min(hold, longest), 0)

local reply = {pause, 0}
if pause == 0 and every == 0 then
  return {0, 1}
elseif pause == 0 then
  reply = {math.max(turns - (burst - 1) * every, 0), 1}
  turns = math.min(turns + every, longest)
end

redis.call('HSET', key, 'at', now, 'turns', turns, 'pause', pause)
redis.call('PEXPIRE', key, string.format('%.0f', math.max(turns, pause) / 1000 + 1000))
return reply
