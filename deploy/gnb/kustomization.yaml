resources: [../service]
nameSuffix: -gnb
labels:
  - pairs: {app.kubernetes.io/component: gnb}
    includeSelectors: true
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [serve, gnb]}
