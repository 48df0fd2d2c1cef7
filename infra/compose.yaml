# Ray, Dask and an object store on one host. docs/clusters.md says how to start it.
name: voxveil

x-voxveil: &voxveil
  image: voxveil:0.5.0
  build: {context: .., dockerfile: infra/Dockerfile}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["models:/models"]
  environment:
    AWS_ENDPOINT_URL: http://store:8333
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
    AWS_ACCESS_KEY_ID: ${STORE_USER:?choose a name}
    AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD:?choose a password}
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?make one with openssl rand -hex 32}

services:
  store:
    image: chrislusf/seaweedfs:4.18
    # Its master, volume and filer ports ask for no password, so they stay inside the container.
    command: >-
      server -dir=/data -volume.max=0 -ip=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: ${STORE_USER:?}
      AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD:?}
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["store:/data"]

  ray-head:
    <<: *voxveil
    command: >-
      ray start --block --head --port=6379 --dashboard-host=0.0.0.0 --num-cpus=1
      --object-store-memory=100000000 --disable-usage-stats
    shm_size: 1gb

  ray-worker:
    <<: *voxveil
    command: ray start --block --address=ray-head:6379 --object-store-memory=100000000
    shm_size: 1gb
    depends_on: [ray-head]
    restart: on-failure

  dask-scheduler:
    <<: *voxveil
    command: dask scheduler --host=0.0.0.0 --port=8786 --dashboard-address=127.0.0.1:8787 --no-dashboard

  dask-worker:
    <<: *voxveil
    command: dask worker tcp://dask-scheduler:8786 --nthreads=1 --memory-limit=0 --no-dashboard
    depends_on: [dask-scheduler]
    restart: on-failure
    deploy: {replicas: 2}

  models:
    <<: *voxveil
    command: voxveil models download
    profiles: [jobs]

  release:
    <<: *voxveil
    command: >-
      voxveil run /recipes/from-bucket.yaml --key=/run/secrets/key
      --ray-address=http://ray-head:8265 --dask-address=tcp://dask-scheduler:8786
    volumes: ["models:/models", "../pipelines:/recipes:ro"]
    secrets: [key]
    depends_on: [store, ray-worker, dask-worker]
    profiles: [jobs]

secrets:
  key:
    file: ${VOXVEIL_KEY_FILE:?name the key's file}

volumes:
  models:
  store:
