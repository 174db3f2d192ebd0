vcl 4.1;

backend app {
    .host = "{{.Backend}}";
    .connect_timeout = 30s;
    .first_byte_timeout = {{.Timeout.Milliseconds}}ms;
}
{{- if .FreshUpstream}}

sub vcl_backend_fetch {
    set bereq.http.Connection = "close";
}
{{- end}}
