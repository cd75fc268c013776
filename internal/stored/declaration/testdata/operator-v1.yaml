apiVersion: v1
data:
  declaration.json: |
    {
      "version": 1,
      "name": "sites",
      "summary": "An operator",
      "mode": "apply",
      "source": "quiet",
      "sweepEvery": "6h0m0s",
      "revision": "5d1e",
      "operator": {
        "namespace": "sites-system",
        "account": "manager",
        "deployment": "sites-manager",
        "selector": "app=sites",
        "maxSleep": "1h0m0s",
        "narrowings": [
          {
            "group": "apps",
            "resource": "deployments",
            "selector": "app=web",
            "fieldSelector": "metadata.name!=b",
            "fields": [
              "spec"
            ],
            "ownedBy": {
              "group": "example.com",
              "kind": "Site"
            }
          }
        ],
        "webhooks": [
          {
            "service": "hooks",
            "portName": "https",
            "target": 9443
          }
        ],
        "mutating": [
          "defaults"
        ],
        "validating": [
          "checks"
        ],
        "converted": [
          "sites.example.com"
        ],
        "sourceRole": "lull-sites-source"
      },
      "permissions": [
        {
          "group": "apps",
          "resource": "*",
          "verbs": [
            "*"
          ],
          "namespace": "shop"
        },
        {
          "resource": "secrets",
          "verbs": [
            "list",
            "watch"
          ],
          "names": [
            "token"
          ]
        },
        {
          "resource": "nodes",
          "verbs": [
            "get"
          ]
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: sites
    app.kubernetes.io/part-of: lull
    lull.dev/declaration: "true"
  name: lull-sites-declaration
  namespace: lull-system
