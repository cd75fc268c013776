# With no lull.yaml: take folders of config/ as they are, and set the image.
# Apply config/0-setup first, for the Namespace.
# Do not add `namespace:`, which would leave policies and settings pointing at lull-system.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../config/base
  - ../../config/podstatus
  - ../../config/source
images:
  - {name: ko.local/lull, newName: registry.example.com/lull, newTag: v1}
