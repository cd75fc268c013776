# The keys of a controller-runtime program.
source: quiet
mode: apply
functions:
  widgets:
    image: registry.example.com/widgets:v4
    operator:
      declaration: operator/declaration.json
      role: operator/role.yaml
      args: [--zap-devel]
      binary: bin/manager
      crds: operator/crd.yaml
      watches:
        Pod: {selector: example.com/selected, fieldSelector: spec.schedulerName=example.com/scheduler}
        Deployment: {ownedBy: Widget, fields: ["metadata.annotations[example.com/field]"]}
