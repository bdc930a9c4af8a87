# kubectl apply -k deploy, once `images` names your registry.
resources: [ue, gnb]
images:
  - {name: semcsi, newName: semcsi, newTag: 0.3.0}
