# docs/guides/docker.md says how to use this.
name: scd-edge

services:
  scd-edge:
    build: ..
    # MQTT topics are named after the host, and Docker's own name for it changes at each upgrade.
    hostname: ${SCD_HOSTNAME:-scd-edge}
    # SCD_TOKEN, and the passwords that site.yaml refers to.
    env_file:
      - path: secrets.env
        format: raw # a $ in a password stays a $
    volumes:
      - type: bind
        source: site.yaml
        target: /etc/scd-edge/site.yaml
        read_only: true
      - /etc/localtime:/etc/localtime:ro
      - state:/var/lib/scd-edge
    ports:
      - ${SCD_PUBLISH:-127.0.0.1}:8654:8654
    restart: unless-stopped
    init: true
    stop_grace_period: 30s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local # rotated, unlike Docker's default

volumes:
  state:
