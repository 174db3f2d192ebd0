package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
)

// A record is stored as three lines: recordVersion, a JSON object, and the
// CRC-32 (IEEE) of that object in hexadecimal. The sum shows a torn write.
const (
	recordVersion = "rebound part 1"
	maxRecord     = 64 << 10 // what is read of one
)

// A Label says what a part is the start of.
type Label struct {
	Resource string      `json:"resource"` // a hash, since a URL can be a secret
	Status   int         `json:"status"`
	Length   int64       `json:"length"` // of the whole; -1 if unknown
	Header   http.Header `json:"header"` // those that tell its version
}

type record struct {
	Label
	Size int64 `json:"size"` // how much of the part is known to be on the disk
}

func (r record) encode() []byte {
	object, _ := json.Marshal(r) // none of its types can fail
	return fmt.Appendf(nil, "%s\n%s\n%08x\n", recordVersion, object, crc32.ChecksumIEEE(object))
}

// decodeRecord reports false for one that is damaged, or of another version.
func decodeRecord(data []byte) (r record, ok bool) {
	lines := bytes.Split(data, []byte("\n"))
	ok = len(lines) == 4 && string(lines[0]) == recordVersion &&
		string(lines[2]) == fmt.Sprintf("%08x", crc32.ChecksumIEEE(lines[1])) &&
		json.Unmarshal(lines[1], &r) == nil && r.Size > 0
	return r, ok
}
