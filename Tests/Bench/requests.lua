-- Sends the lines of a file, each of which holds one request's headers, with tabs between them.
-- With "random" after the file's name it draws them at random, and otherwise it takes turns through them.
-- A number after that is how many milliseconds a connection waits before each request.
local requests, last, draws = {}, 0, false

function init(arguments)
  for line in io.lines(arguments[1]) do
    local headers = {}
    for name, value in line:gmatch("([^\t:]+): ([^\t]*)") do headers[name] = value end
    requests[#requests + 1] = wrk.format(nil, nil, headers)
  end
  draws = arguments[2] == "random"
  local pause = tonumber(arguments[3])
  if pause > 0 then delay = function() return pause end end
  math.randomseed(os.time())
  -- Each collection would walk through every line, and hold the load up.
  collectgarbage("stop")
end

function request()
  last = draws and math.random(#requests) or last % #requests + 1
  return requests[last]
end

function done(summary, latency)
  local e = summary.errors
  local failures = e.connect + e.read + e.write + e.status + e.timeout
  io.write(string.format("result %d %d %d %d\n", summary.requests, summary.duration, latency:percentile(99), failures))
end
