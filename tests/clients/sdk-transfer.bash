# aws-sdk-cpp's TransferManager.
source "$here/sdk.bash"
api=transfer
