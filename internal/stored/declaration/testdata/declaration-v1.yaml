apiVersion: v1
kind: ConfigMap
metadata:
  namespace: lull-system
  name: lull-widgets-declaration
  labels:
    app.kubernetes.io/name: widgets
    app.kubernetes.io/part-of: lull
    lull.dev/declaration: "true"
data:
  declaration.json: |
    {
      "version": 1,
      "name": "widgets",
      "summary": "Keeps widgets",
      "mode": "plan",
      "source": "quiet",
      "sweepEvery": "6h0m0s",
      "digest": "0f3c",
      "adapted": true,
      "reportsFaults": true,
      "watches": [
        {
          "group": "example.com",
          "version": "v1",
          "kind": "Widget",
          "resource": "widgets",
          "namespaced": true,
          "custom": true,
          "optional": true,
          "namespaces": [
            "shop"
          ],
          "names": [
            "a"
          ],
          "selector": "app=web",
          "fieldSelector": "metadata.name!=b",
          "ownedBy": {
            "group": "apps",
            "kind": "Deployment"
          },
          "on": [
            "add"
          ],
          "fields": [
            "spec"
          ],
          "keyFields": [
            "spec.nodeName"
          ],
          "metadata": true,
          "quietKeyFields": true,
          "quietOnly": true,
          "patience": "1m0s"
        }
      ],
      "permissions": [
        {
          "version": "v1",
          "kind": "Pod",
          "resource": "pods",
          "namespaced": true,
          "subresource": "status",
          "verbs": [
            "patch"
          ],
          "namespace": "shop",
          "names": [
            "web"
          ]
        }
      ],
      "finalizers": [
        {
          "group": "example.com",
          "version": "v1",
          "kind": "Widget",
          "resource": "widgets",
          "namespaced": true,
          "custom": true,
          "optional": true,
          "finalizer": "example.com/cleanup"
        }
      ]
    }
