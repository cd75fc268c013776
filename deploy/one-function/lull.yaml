# One function, with the quiet source and a Broker of lull's own.
image: registry.example.com/lull:v1
mode: plan
functions:
  podstatus: {}
