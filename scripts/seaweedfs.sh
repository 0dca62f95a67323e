#!/bin/bash
# SeaweedFS on loopback, for tests and benchmarks, with its data in the current directory. `make seaweedfs` fetches it.
#
#   seaweedfs.sh serve S3_PORT PORT...   runs it; it needs seven more ports
#   seaweedfs.sh ready S3_PORT           succeeds once the bucket `gale` is there and takes objects
set -euo pipefail
export AWS_ACCESS_KEY_ID=gale-access AWS_SECRET_ACCESS_KEY=open-sesame-7
bucket=http://127.0.0.1:$2/gale

ask() {
    curl --silent --fail --noproxy '*' --max-time 5 --output /dev/null \
        --aws-sigv4 aws:amz:us-east-1:s3 --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
        --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$@"
}

if [[ $1 == ready ]]; then
    ask --head "$bucket" || ask --request PUT "$bucket"
    ask --request PUT --data ready "$bucket/ready"
    ask --request DELETE "$bucket/ready"
    exit
fi

exec "$(dirname "$0")/../target/tools/seaweedfs/bin/weed" server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 \
    -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=64 -volume.minFreeSpace=0 \
    -s3 -s3.iam=false -s3.port.iceberg=0 -s3.localSocket=s3.sock -filer.localSocket=filer.sock \
    -s3.port="$2" -s3.port.grpc="$3" -master.port="$4" -master.port.grpc="$5" \
    -volume.port="$6" -volume.port.grpc="$7" -filer.port="$8" -filer.port.grpc="$9"
