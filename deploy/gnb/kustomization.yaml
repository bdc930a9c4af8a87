resources: [../service]
nameSuffix: -gnb
labels:
  - pairs: {app.kubernetes.io/component: gnb}
    includeSelectors: true
images:
  - {name: semcsi, newName: semcsi-gnb}
