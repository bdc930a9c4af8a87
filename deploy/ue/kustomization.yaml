resources: [../service]
nameSuffix: -ue
labels:
  - pairs: {app.kubernetes.io/component: ue}
    includeSelectors: true
images:
  - {name: semcsi, newName: semcsi-ue}
