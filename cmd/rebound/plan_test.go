package main

import (
	"strings"
	"testing"
)

func TestPlan(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string][]string{
		"": {"\n4 8s to 16s 15s to 30s\n", "after 15s at the earliest and 30s at the latest"},
		"--schedule 30s,1m,5m,15m,1h,4h,12h,24h --jitter 0.8,1.2": {"add up to between 33h5m12s and 49h37m48s"},
		"--delay 0.5 --multiplier 3 --max-delay 4 --jitter none":  {"\n1 500ms 500ms\n2 1.5s 2s\n3 4s 6s\n4 4s 10s\n"},
		"--attempts 8 --max-delay none":                           {"\n7 1m4s to 2m8s"},
		"--attempts 3 --attempt-timeout 10":                       {"after 3s at the earliest and 36s at the latest"},
		"--attempts 10 --budget 1m":                               {"\n6 15s to 30s 45s to 1m0s (--budget may end", "\n7 15s to 30s never", "after 45s at the earliest and 1m0s"},
		"--budget 25":                                             {"\n4 8s to 16s 15s to 25s (--budget may shorten"},
		"--attempts 100":                                          {"\n...", "\n99 15s to 30s", "With 100 attempts"},
		"--attempts 1":                                            {"nothing is retried"},
		"--attempts none":                                         {"exec never gives up"},
		"--attempts none --budget none --schedule 1":              {"It never gives up"},
		"--attempts none --budget 1h --schedule 1 --jitter 0,1":   {"after 1h0m0s at the earliest and 1h0m0s at the latest"},
		"--attempts 99 --max-delay none":                          {"292 years or more at the latest"},
	} {
		out := command(t, append([]string{"plan"}, strings.Fields(flags)...)...).exits(0).stdout.String()
		for strings.Contains(out, "  ") {
			out = strings.ReplaceAll(out, "  ", " ")
		}
		contains(t, out, want...)
	}
}
