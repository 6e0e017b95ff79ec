import type { RedisServer } from './server.ts';

// meta     format, id, count of records, the next position, and the fence: `epoch` rises with each hub that takes the
//          store, `token` is that hub's, and `stamp` names its last write.
// records  JSON by `["table","key"]`.
// order    each record's position.
// lease    who holds the store. It expires unless it is renewed.
const KEYS = ['meta', 'records', 'order', 'lease'].map((key) => `tmux-claude:${key}`);
const NAMES = 'local meta, records, order, lease = unpack(KEYS)';

export function runScript(server: RedisServer, script: string, args: (string | number)[]): Promise<unknown> {
  return server.send(['EVAL', script, String(KEYS.length), ...KEYS, ...args.map(String)]);
}

export const READ = `${NAMES}
return {redis.call('HGETALL', meta), redis.call('HGETALL', records), redis.call('ZRANGE', order, 0, -1)}`;

/** Takes the store if it is still as it was read, and free or held by an earlier hub of the same home. */
export const ACQUIRE = `${NAMES}
local stamp, format, id, token, home, holder, leaseMs = unpack(ARGV)
local held = redis.call('GET', lease)
if held and redis.call('HGET', meta, 'home') ~= home then return {'held', held, redis.call('PTTL', lease)} end
if (redis.call('HGET', meta, 'stamp') or '') ~= stamp then return {'changed'} end
redis.call('HSET', meta, 'format', format, 'id', id, 'token', token, 'home', home, 'stamp', token,
  'count', redis.call('HLEN', records))
redis.call('SET', lease, holder, 'PX', leaseMs)
return {'taken', redis.call('HINCRBY', meta, 'epoch', 1)}`;

/**
 * Writes and renews the lease, behind the fence. With no `expected` stamp the writes are the whole of the store.
 * Redis refuses only a script's first write for want of memory, so that one is of a kind that it can refuse.
 */
export const WRITE = `${NAMES}
local expected, stamp, format, id, newId, epoch, token, home, holder, leaseMs = unpack(ARGV, 1, 10)
local now = redis.call('HMGET', meta, 'id', 'epoch', 'token', 'stamp', 'count', 'position')
if now[3] and now[3] ~= token and (now[1] ~= id or tonumber(now[2]) >= tonumber(epoch)) then return 'lost' end
local count = tonumber(now[5])
local isAsLeft = now[4] == expected and redis.call('HLEN', records) == count and redis.call('ZCARD', order) == count
if expected ~= '' and not isAsLeft then return 'differs' end

redis.call('SET', lease, holder, 'PX', leaseMs)
if stamp == expected then return 'written' end
if expected == '' then redis.call('DEL', records, order) end
local position = tonumber(now[6]) or 0
for index = 11, #ARGV, 2 do
  local field, value = ARGV[index], ARGV[index + 1]
  if value == '' then
    redis.call('HDEL', records, field)
    redis.call('ZREM', order, field)
  else
    redis.call('HSET', records, field, value)
    position = position + redis.call('ZADD', order, 'NX', position, field)
  end
end
redis.call('HSET', meta, 'format', format, 'id', newId, 'epoch', epoch, 'token', token, 'home', home, 'stamp', stamp,
  'count', redis.call('HLEN', records), 'position', position)
return 'written'`;

export const RELEASE = `${NAMES}
if redis.call('HGET', meta, 'token') == ARGV[1] then redis.call('DEL', lease) end`;
