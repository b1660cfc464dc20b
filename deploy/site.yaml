# A site for `scd-run --config`. docs/reference/config.md lists every key.
defaults:
  dwell: 30
  user: viewer
  password: ${CAMERA_PASSWORD}

cameras:
  yard: rtsp://192.168.1.20/substream
  fire-exit:
    source: rtsp://192.168.1.21/substream
    title: Fire exit
    remind_every: 900 # seconds, while it stays blocked
    zones:
      doorway: {points: [[0.3, 0.2], [0.7, 0.2], [0.7, 1], [0.3, 1]], dwell: 120}
    ignore:
      - 0,0, 0.35,0, 0.35,0.06, 0,0.06 # the camera's own clock
    privacy:
      - [[0.8, 0], [1, 0], [1, 0.4], [0.8, 0.4]] # a neighbour's window

# notify: ntfys://me:${NTFY_PASSWORD}@ntfy.example.org/alerts

mqtt:
  url: mqtt://192.168.1.10
  user: scd
  password: ${MQTT_PASSWORD}
