# Added to compose.yaml for an NVIDIA GPU. The defaults are for a Jetson with JetPack 6.1 or 6.2.
services:
  scd-edge:
    build:
      context: ..
      args:
        BASE: ${SCD_BASE:-nvcr.io/nvidia/l4t-jetpack:r36.4.0}
        INSTALL: ${SCD_INSTALL:-.[cu12] numpy<2}
    runtime: nvidia
    environment:
      NVIDIA_VISIBLE_DEVICES: all
      NVIDIA_DRIVER_CAPABILITIES: compute,utility,video
    # On a Jetson only these groups may use the GPU. The number of `render` differs between hosts.
    group_add:
      - video
      - ${RENDER_GID:?set it to the number that getent group render prints}
