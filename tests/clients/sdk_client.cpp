// sdk_client object|transfer upload|download FILE BUCKET KEY
#include <aws/core/Aws.h>
#include <aws/core/utils/threading/PooledThreadExecutor.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/transfer/TransferManager.h>

#include <fstream>
#include <iostream>

using Client = std::shared_ptr<Aws::S3::S3Client>;

struct Job {
    Aws::String api, verb, file, bucket, key;
};

template <typename Outcome> static bool succeeded(const Outcome &outcome)
{
    if (!outcome.IsSuccess())
        std::cerr << outcome.GetError() << '\n';
    return outcome.IsSuccess();
}

static bool put_object(const Client &client, const Job &job)
{
    auto request = Aws::S3::Model::PutObjectRequest().WithBucket(job.bucket).WithKey(job.key);
    request.SetBody(std::make_shared<std::fstream>(job.file, std::ios::in | std::ios::binary));
    return succeeded(client->PutObject(request));
}

static bool get_object(const Client &client, const Job &job)
{
    auto request = Aws::S3::Model::GetObjectRequest().WithBucket(job.bucket).WithKey(job.key);
    request.SetResponseStreamFactory(
        [&job] { return Aws::New<std::fstream>("file", job.file, std::ios::in | std::ios::out | std::ios::trunc); });
    return succeeded(client->GetObject(request));
}

static bool transfer(const Client &client, const Job &job)
{
    Aws::Utils::Threading::PooledThreadExecutor executor(10);
    Aws::Transfer::TransferManagerConfiguration configuration(&executor);
    configuration.s3Client = client;
    auto manager = Aws::Transfer::TransferManager::Create(configuration);
    auto handle = job.verb == "upload" ? manager->UploadFile(job.file, job.bucket, job.key, "binary/octet-stream", {})
                                       : manager->DownloadFile(job.bucket, job.key, job.file);
    handle->WaitUntilFinished();
    bool completed = handle->GetStatus() == Aws::Transfer::TransferStatus::COMPLETED;
    if (!completed)
        std::cerr << handle->GetLastError() << '\n';
    return completed;
}

static bool run(const Job &job)
{
    Aws::S3::S3ClientConfiguration configuration;
    configuration.endpointOverride = getenv("AWS_ENDPOINT_URL");
    configuration.useVirtualAddressing = false;
    auto client = std::make_shared<Aws::S3::S3Client>(configuration);
    if (job.api == "transfer")
        return transfer(client, job);
    return job.verb == "upload" ? put_object(client, job) : get_object(client, job);
}

int main(int argc, char **argv)
{
    if (argc != 6 || !getenv("AWS_ENDPOINT_URL"))
        return 2;
    Aws::SDKOptions options;
    Aws::InitAPI(options);
    bool ok = run({argv[1], argv[2], argv[3], argv[4], argv[5]});
    Aws::ShutdownAPI(options);
    return ok ? 0 : 1;
}
