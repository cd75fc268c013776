# Functions take events only from their Triggers and from one account of yours.
# Turn on authentication-oidc in Knative Eventing's config-features first.
image: registry.example.com/lull:v1
mode: plan
authentication:
  enabled: true
  accounts: [lull-system/operator]
functions:
  podstatus: {}
