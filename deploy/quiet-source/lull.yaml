# One source pod for all functions, which no heartbeat gets past.
image: registry.example.com/lull:v1
source: quiet
mode: plan
functions:
  podstatus: {}
  nodepodprobe: {}
  workloadguard: {}
