"""Measure what anyport, LiteLLM and plain nginx add on top of a backend. Linux only.

Each proxy stands before the same mock Chat Completions server, and every answer is checked.
CPU is the user and system time of the proxy's whole process tree.

workloads:
  start   From starting the command to its first answer (the median of --starts), and the
          resident memory a second later.
  small   One short question at a time, not streamed.
  turn    An agent's turns, one at a time: about 200 kB (25 tools, 100 messages), answered by 200
          chunks with no pause (text, then a call). Each of ten turns adds the last reply and a
          result. Then a new conversation starts, with new text and tools; its first turn is
          counted apart.
  paced   64 streams at once, each with 5 tools and 200 chunks at 100 a second. A proxy that falls
          behind reads in batches, which lowers its CPU per chunk, so see the delay as well.

To profile a proxy, start it yourself with the backend http://127.0.0.1:PORT/v1 and the model
`bench`, and pass --url, --pid and --backend-port PORT.

The exit status is 1 if anyport failed or gave a wrong answer.
"""
