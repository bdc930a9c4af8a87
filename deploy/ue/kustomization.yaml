resources: [../service]
nameSuffix: -ue
labels:
  - pairs: {app.kubernetes.io/component: ue}
    includeSelectors: true
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [serve, ue]}
