# The keys that leave objects out, in the other spellings that are allowed.
Namespace: ops
source: Stock
mode: apply
broker: ours
network_policy: false
admissionPolicies: false
---
functions:
  PodStatus:
    cronJob: {}
  workloadguard:
    settings: {WORKLOADGUARD_NAMESPACES: "a,b"}
