# SEMCSI_BUNDLE=./my-bundle docker compose up      serves a bundle of your own
# docker compose run --rm loadtest                 load-tests the two services
name: semcsi

x-hardened: &hardened
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges"]

x-service: &service
  <<: *hardened
  stop_grace_period: 20s
  environment:
    SEMCSI_MODEL: /bundle
    SEMCSI_API_KEY: ${SEMCSI_API_KEY:-}
  volumes:
    - type: bind
      source: ${SEMCSI_BUNDLE:-./shared/semcsi/feedback/bundles/default}
      target: /bundle
      read_only: true

# Each image holds the whole base package, so the UE's also runs the tools.
x-tool: &tool
  <<: *hardened
  build: {context: ., dockerfile: services/ue_encoder/Dockerfile}
  environment:
    SEMCSI_UE_URL: http://ue:8001
    SEMCSI_GNB_URL: http://gnb:8002
    SEMCSI_API_KEY: ${SEMCSI_API_KEY:-}
    SEMCSI_PORT: 8000
  depends_on:
    ue: {condition: service_healthy}
    gnb: {condition: service_healthy}

services:
  ue:
    <<: *service
    build: {context: ., dockerfile: services/ue_encoder/Dockerfile}
    ports: ["127.0.0.1:8001:8001"]
  gnb:
    <<: *service
    build: {context: ., dockerfile: services/gnb_decoder/Dockerfile}
    ports: ["127.0.0.1:8002:8002"]
  dashboard:
    <<: *tool
    command: [dashboard]
    ports: ["127.0.0.1:8000:8000"]
  loadtest:
    <<: *tool
    profiles: [loadtest]
    entrypoint: [semcsi, loadtest]
    command: [--rate, "500"]
    healthcheck: {disable: true}
