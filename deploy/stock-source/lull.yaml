# Knative's ApiServerSources in place of the quiet source. They pass on every
# heartbeat, so a function that watches nodes or pods will seldom sleep.
image: registry.example.com/lull:v1
source: stock
mode: plan
functions:
  podstatus: {}
  nodepodprobe: {}
  workloadguard: {}
