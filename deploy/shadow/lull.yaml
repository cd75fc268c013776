# Both functions report what they would do, with read-only RBAC.
# To cut one over, give it `mode: apply`.
image: registry.example.com/lull:v1
mode: plan
functions:
  podstatus: {}
  nodepodprobe: {}
