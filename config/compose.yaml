# MUSIC=/volume1/music docker compose -f config/compose.yaml up -d

name: humdinger
services:
  humdinger:
    container_name: humdinger
    build:
      context: ..
      dockerfile: config/Dockerfile
    # Discovery is multicast, which does not cross Docker's own bridge.
    network_mode: host
    volumes:
      - ${MUSIC:?Set MUSIC to your music folder}:/music:ro
      - data:/data
    # It runs as user 1000. If that one may not read the music, add the number of a group that may:
    # group_add: ["100"]
    init: true
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      options:
        max-size: 10m

volumes:
  data:
