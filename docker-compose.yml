# SEMCSI_BUNDLE=./my-bundle docker compose up      serves a bundle of your own
# docker compose run --rm loadtest                 load-tests the two services
name: semcsi

x-image: &image
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges"]

x-service: &service
  <<: *image
  stop_grace_period: 20s
  environment:
    SEMCSI_MODEL: /bundle
    SEMCSI_API_KEY: ${SEMCSI_API_KEY:-}
  volumes:
    - type: bind
      source: ${SEMCSI_BUNDLE:-./shared/semcsi/feedback/bundles/default}
      target: /bundle
      read_only: true

x-tool: &tool
  <<: *image
  environment:
    SEMCSI_UE_URL: http://ue:8000
    SEMCSI_GNB_URL: http://gnb:8000
    SEMCSI_API_KEY: ${SEMCSI_API_KEY:-}
  depends_on:
    ue: {condition: service_healthy}
    gnb: {condition: service_healthy}

services:
  ue:
    <<: *service
    command: [serve, ue]
    ports: ["127.0.0.1:8001:8000"]
  gnb:
    <<: *service
    command: [serve, gnb]
    ports: ["127.0.0.1:8002:8000"]
  dashboard:
    <<: *tool
    # A browser cannot reach the services by their names in here.
    command: [dashboard, --ue-public-url, "http://127.0.0.1:8001", --gnb-public-url, "http://127.0.0.1:8002"]
    ports: ["127.0.0.1:8000:8000"]
  loadtest:
    <<: *tool
    profiles: [loadtest]
    entrypoint: [semcsi, loadtest]
    command: [--rate, "500"]
    healthcheck: {disable: true}
