#!/usr/bin/env bats
# An easy handle's whole contract: each script must read the same with and without the preload.
# shellcheck disable=SC2030,SC2031 # each test has its own environment

load ../lib/lab
load ../lib/observe

setup_file() {
    lab_start
    use_small_windows
}

teardown_file() {
    lab_stop
}

teardown() {
    [[ ! ${proxy_pid:-} ]] || kill "$proxy_pid"
}

# For servers that cannot pick one: a port that the kernel has just handed out.
free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

await_log() {
    for _ in {1..200}; do
        ! grep -q "$1" "$BATS_TEST_TMPDIR/proxy.log" || return 0
        sleep 0.05
    done
    return 1
}

# Puts an HTTP/2 server in front of the gateway, as the endpoint.
start_http2() {
    local port key=$BATS_TEST_TMPDIR/key
    port=$(free_port)
    export CURL_CA_BUNDLE=$BATS_TEST_TMPDIR/certificate
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout "$key" \
        -out "$CURL_CA_BUNDLE" -addext subjectAltName=IP:127.0.0.1,DNS:localhost 2>/dev/null
    "$NEW_LIBCURL/../bin/nghttpx" --conf /dev/null --single-process -f "127.0.0.1,$port" \
        -b "127.0.0.1,${AWS_ENDPOINT_URL##*:}" "$key" "$CURL_CA_BUNDLE" &>"$BATS_TEST_TMPDIR/proxy.log" 3>&- &
    proxy_pid=$!
    export AWS_ENDPOINT_URL=https://127.0.0.1:$port S3SHUNT_ENDPOINTS="https://127.0.0.1:$port;cleartext"
    await_log Listening
}

# Sets $proxy.
start_proxy() {
    local port
    port=$(free_port)
    lines "Listen 127.0.0.1" "Port $port" "LogLevel Info" >"$BATS_TEST_TMPDIR/proxy.conf"
    tinyproxy -d -c "$BATS_TEST_TMPDIR/proxy.conf" &>"$BATS_TEST_TMPDIR/proxy.log" 3>&- &
    proxy_pid=$! proxy=http://127.0.0.1:$port
    unset no_proxy NO_PROXY
    await_log 'Accepting connections'
}

@test "a 64 MiB download has its true length in the header line, curl_easy_header, getinfo and progress" {
    unset S3SHUNT_MIN_SIZE S3SHUNT_WINDOW
    lines 'size=64m progress=xferinfo' | alike 90
    saw '^< Content-Length: 67108864$'
    saw '^first write: .* CONTENT_LENGTH_DOWNLOAD_T=67108864 .*\[Content-Length: 67108864\]'
    saw '^totals: SIZE_DOWNLOAD_T=67108864 '
    saw '^progress: 67108864 of 67108864 down'
}

@test "after a large download, an empty object and a range past a small one's end deliver nothing left over" {
    lines 'size=8m range=0-8388607' 'size=0' 'size=0 range=0-8388607' 'size=100 range=0-8388607' | alike 90
    saw '^received: 0 ' 1
    saw '^received: 100 ' 1
}

@test "a download of unknown size goes by RDMA when it is large, and costs no second request when it is small" {
    lines 'size=32m driver='{easy,poll} | alike 99
    lines 'size=10k driver='{easy,poll} | alike none
    (($(lab_stat requests) == 2))
}

@test "requests of 1 to 5 MiB go by RDMA under the default threshold" {
    unset S3SHUNT_MIN_SIZE S3SHUNT_WINDOW
    lines 'size=4m range=0-'{1048575,3145727} 'op=part size=5m' 'op=put size=1m' | alike 99
}

@test "a ranged reply has 206 and Content-Range, also when asked from inside the callbacks" {
    lines 'size=1m range=1000-900000 debug=1 filetime=1' | alike 99
    saw '^< HTTP/1.1 206 '
    saw '^first write: .*RESPONSE_CODE=206 .*\[Content-Range: bytes 1000-900000/1048576\]'
}

@test "every spelling of a range and a URL" {
    take_over_always
    lines 'size=4m range='{100-4000000,100-,-4000000}' range_by='{header,unsigned-header,option}' url_by='{string,curlu} \
        'size=4m range=100- range_by=resume sign='{curl,program} | alike 99
    all_succeeded
}

@test "every spelling of an upload's size and source" {
    lines 'op=put size=300k sign='{curl,program}' body='{callback,file}' size_by='{large,long,header} \
        'op=put size=300k sign='{curl,program}' body='{fields,copied-fields}' size_by='{large,long} \
        'op=put size=300k custom=1 expect=0 url_by=curlu' | alike 99
    all_succeeded
}

@test "an upload of unknown length is left alone" {
    keep_report
    lines 'op=put size=300k size_by=none' | alike none
    reason_given unknown-length
}

@test "a body that comes a little at a time from the read callback is asked for once" {
    lines 'op='{put,part}' size=1m read_step='{999,70000}' seek=works' | alike 99
    saw '^sent: 1048576$' 4
    saw '^rewinds: 0$' 4
}

@test "a declined body that cannot be rewound is replayed from the copy, framing included" {
    local words
    for words in 'seek=none' 'seek=fails' 'sign=program payload=chunked checksum=crc64nvme size_by=none seek=fails'; do
        lines "op=put size=1m $words" | alike any decline,op=put
        (($(lab_stat declines) > 0))
        saw '^stored: the new object'
        saw '^rewinds: 0$'
    done
}

@test "missing and shared callbacks get the real response and never a decline's" {
    local script=('size=1m range=0-999999 headers_to='{nowhere,write,body} 'size=1m write_to=file headers_to=file'
        'op='{put,part}' size=1m headers_to='{nowhere,write,body} 'op=part size=1m write_to=stdout headers_to=nowhere')
    lines "${script[@]}" | S3SHUNT_MODE=require alike 99
    for line in "${script[@]}"; do
        lines "$line" | LIBCURLS=openssl alike any decline
        all_succeeded
    done
}

@test "errors keep their status, body and message, with and without FAILONERROR" {
    lines 'size=1m key=missing before=absent range=0-999999 fail='{0,1} 'size=1m range=2000000-3000000 fail='{0,1} \
        'size=1m range=0-999999 header=if-match:~"0" fail='{0,1} 'size=1m range=0-999999 header=if-none-match:~*' \
        'op=put size=1m before=old header=if-none-match:~* fail='{0,1} 'op=put size=1m secret=wrong fail='{0,1} \
        'size=1m max_size=500k' 'size=1m range=0-999999 max_size=500k' | alike any
    saw '^result: 22$' 5
    saw '^result: 63$' 2
    saw '^stored: the old object' 2
}

@test "a redirect is followed or reported as before, and no token goes with it" {
    local follow
    for follow in 0 1; do
        lines "size=1m range=0-999999 follow=$follow" | alike any redirect,on=all
        saw '^< HTTP/1.1 307 '
        lines "op=put size=1m follow=$follow seek=works before=kept inspect=0" | alike any redirect,on=all
        lines "op="{get,put}" size=1m follow=$follow" | alike any redirect
        all_succeeded
    done
}

@test "ACCEPT_ENCODING still decodes a compressed object, and does not keep a plain one off RDMA" {
    "$PROGRAMS/observe" --bytes 3000000 7 | gzip -1 >"$BATS_TEST_TMPDIR/packed"
    s3curl -f -H 'Content-Encoding: gzip' -T "$BATS_TEST_TMPDIR/packed" "$AWS_ENDPOINT_URL/lab/packed"
    lines 'key=packed seed=7 decode=1' 'key=packed seed=0' 'key=packed seed=0 decode=1 range=0-9999999' | alike any
    saw '^received: 3000000 ' 2
    lines 'size=1m range=0-999999 decode=1' | alike 99
}

@test "a proxy still carries every request" {
    start_proxy
    # tinyproxy closes each connection without a word, so a probe's second request may find its connection dead.
    export S3SHUNT_ENDPOINTS="$AWS_ENDPOINT_URL;trusted" S3SHUNT_WINDOW=1m
    for line in 'size=1m range=0-999999' 'op=put size=1m expect=0'; do
        lines "$line proxy=$proxy" | alike 99
        all_succeeded
        saw '^< Via: .*tinyproxy' 1
    done
}

# The proxy's own reply is not compared: like a program that reuses a tunnel, one under the preload is not shown it.
@test "a tunnel through a proxy still carries every request" {
    start_proxy
    lines {'size=1m range=0-999999','op=put size=1m'}" proxy=$proxy tunnel=1" | take_script
    transcribe shunted
    all_succeeded
    rdma_share 99
    # The test's own three connections go straight to the gateway, as does the one that asks for this count.
    (($(grep -c 'Request .*: CONNECT ' "$BATS_TEST_TMPDIR/proxy.log") >= $(lab_stat connections) - 4))
}

@test "HTTP/2 carries tokens too, and a run of downloads of unknown size does not cost the program its connection" {
    need_new_libcurl
    start_http2
    lines {'size=1m range=0-999999','op=put size=1m'}' driver='{easy,epoll} | LIBCURLS=new alike 99
    saw '^< HTTP/2 20' 4
    yes 'size=8m range=0- driver=epoll pause_every=2m' | head -n 16 | LIBCURLS=new alike 1
    all_succeeded
}

@test "RESOLVE, CONNECT_TO and virtual hosts carry over" {
    local route name=s3.test:${AWS_ENDPOINT_URL##*:}
    export S3SHUNT_ENDPOINTS=$name
    for route in resolve connect-to; do
        lines {'size=1m range=0-999999','op=put size=1m'}" name=$name route=$route style="{path,virtual}' sign='{curl,program} |
            alike 99
        all_succeeded
    done
}

@test "a pause holds in both directions, by return value and by call, and no chunk passes 16 KiB" {
    take_over_always
    lines {'size=2m range=0-1999999','size=4m','op=put size=1m'}' pause_every=100000 pause_by='{return,call}' buffer=512k driver='{poll,epoll} \
        {'size=1m range=0-999999','op=put size=1m'}' pause_every=900000 progress=xferinfo' | alike 99
    saw '^paused: yes$' 14
}

@test "an abort from any callback ends the transfer with its own code, and stores nothing" {
    take_over_always
    lines 'size=2m '{,range=0-1999999}' midway=abort at='{0,1500000} 'size=2m '{,range=0-1999999}' midway=abort-header at='{0,2} \
        'size=16m '{,range=0-15999999}' midway=abort-progress progress=xferinfo at=500000' \
        'op='{put,part}' size=1m before=old midway=abort at='{0,1000000} \
        'op=put size=16m before=old midway=abort-progress progress=doubles at=300000' | alike 1
    saw '^result: 23$' 8
    saw '^result: 42$' 7
    saw '^stored: the old object' 5
}

@test "a read callback that ends early stores nothing" {
    need_new_libcurl
    lines 'op=put size=1m before=old midway=end at=500000' | LIBCURLS=new alike any
    saw '^result: 26$'
    saw '^stored: the old object'
}

@test "handles that are reset, reused, performed again, duplicated or shared keep the program's options" {
    local line script=()
    for line in {'size=1m range=5-999999','op=put size=300k'}' debug=1 share='{0,1}' handle='{reset,reuse}; do
        script+=("$line" handle=again handle=duplicate)
    done
    lines "${script[@]}" 'size=100 handle=reuse' 'op=head size=1m handle=reuse' | alike 95
    all_succeeded
}

@test "a seek duplicates the running handle, and the write pointer may change in mid-transfer" {
    take_over_always
    lines 'size=4m driver=select midway=duplicate at=2000000' 'handle=duplicate range=1000000- range_by=resume midway=nothing' \
        'size=4m driver=select midway=swap at=2000000' 'size=4m range=0-3999999 midway=swap at=1' | alike 99
    saw '^result: abandoned$' 1
    saw '^received: 3194304 ' 1
}

@test "a time-out covers the whole transfer, and the handle then starts again at the range's first byte" {
    lines 'size=4m range=1000-3999999 delay_us=5000 timeout_ms=400' 'handle=again delay_us=0 timeout_ms=0' | alike 99
    saw '^result: 28$' 1
    saw '^received: 3999000 ' 1
    lines 'op=put size=4m before=old read_step=16k delay_us=5000 timeout_ms=400' | alike any
    saw '^result: 28$'
    saw '^stored: the old object'
}

@test "a time-out ends a wait for a silent server" {
    lines 'size=1m range=0-999999 timeout_ms=200 driver='{easy,epoll} | alike any stall=5000,on=all
    saw '^result: 28$' 2
}

@test "a low-speed limit does not trip while the payload moves out of band, but still does over HTTP" {
    lines 'size=8m range=0-8388607 low_speed_s=1 driver=poll with_next=1' 'op=put size=8m low_speed_s=1 driver=poll' | take_script
    transcribe plain
    echo 90000 >"$SOFTNIC_DIR/pace"
    S3SHUNT_WINDOW=8m run like_plain 99
    rm "$SOFTNIC_DIR/pace"
    ((status == 0))
    lines 'size=1m range=0-999999 low_speed_s=1' | LIBCURLS=openssl alike any decline stall=15000,on=plain
    saw '^result: 28$'
}

@test "a speed limit still holds" {
    lines {'size=2m range=0-1999999','op=put size=2m'}' max_speed=200k timeout_ms=300' | alike any
    saw '^result: 28$' 2
}
