<?php
// php_client.php PUT|GET FILE URL
[, $method, $path, $url] = $argv;

$curl = curl_init($url);
curl_setopt_array($curl, [
    CURLOPT_AWS_SIGV4 => 'aws:amz:' . getenv('AWS_REGION') . ':s3',
    CURLOPT_USERPWD => getenv('AWS_ACCESS_KEY_ID') . ':' . getenv('AWS_SECRET_ACCESS_KEY'),
    CURLOPT_HTTPHEADER => ['x-amz-content-sha256: UNSIGNED-PAYLOAD'],
    CURLOPT_FAILONERROR => true,
]);
curl_setopt_array($curl, $method === 'PUT'
    ? [CURLOPT_UPLOAD => true, CURLOPT_INFILE => fopen($path, 'rb'), CURLOPT_INFILESIZE => filesize($path)]
    : [CURLOPT_FILE => fopen($path, 'wb')]);

if (!curl_exec($curl)) {
    fwrite(STDERR, curl_error($curl) . "\n");
    exit(1);
}
