# One function, with stock sources and a Broker of lull's own.
image: registry.example.com/lull:v1
functions:
  podstatus: {}
