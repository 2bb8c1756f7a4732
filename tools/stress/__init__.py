"""Try to break the real anyport command, before a mock backend of each dialect. Linux only.

checks:
  streams   200 streams are open at once, and each client gets its own reply.
  mixed     10,000 turns between all pairs of dialects, with backend resets, stalls and garbage and
            clients that leave. No reply is wrong and none hangs. Once the caches are full, memory,
            sockets and tasks stay level.
  reader    A client that does not read holds the backend up, and memory does not grow.
  scaling   Ten times the bytes, messages, tools, calls or chunks cost about ten times the CPU.
  limits    Input beyond each limit of docs/limits.md is refused, under a memory cap.
  stall     How long one large request holds up another client's stream.
  requests  Fuzzed requests, from each dialect to each: never a crash, and only valid JSON.
  replies   The same for fuzzed backend replies, whole and streamed.

Times are only reported. The exit status is 1 if a check found a problem.
"""
