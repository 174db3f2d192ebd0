package payload

import (
	"cmp"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/input"
	"github.com/rebound/rebound/cmd/rebound/internal/spool"
)

const formData = "multipart/form-data"

// escapeName is how browsers and curl put a name between quotes.
var escapeName = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A").Replace

// Form returns a multipart body, and its Content-Type: the given one, if any,
// with a boundary. Large files stay where they are, and the rest goes to store.
// An error blames a bad type on givenAt.
func Form(fields []Field, contentType, givenAt string, store *spool.Spool) (*io.SectionReader, string, error) {
	w := multipart.NewWriter(store)
	contentType = cmp.Or(contentType, formData)
	mediaType, params, err := mime.ParseMediaType(contentType)
	if boundary, given := params["boundary"]; given {
		err = w.SetBoundary(boundary)
	} else {
		contentType += "; boundary=" + w.Boundary()
	}
	if err != nil {
		return nil, "", exit.Usagef("%s: the Content-Type does not suit -F: %v", givenAt, err)
	}

	var body chain
	var chained int64 // how much of store is in body
	catchUp := func() {
		size := store.Reader().Size()
		body, chained = append(body, io.NewSectionReader(store, chained, size-chained)), size
	}
	for _, field := range fields {
		var src io.Reader = strings.NewReader(field.value)
		var large *io.SectionReader
		if field.fromFile {
			file, err := input.Open("-F", field.value)
			if err != nil {
				return nil, "", err
			}
			src = file
			if whole, ok := inPlace(file); ok {
				src, large = http.NoBody, whole
			}
		}
		part, err := w.CreatePart(field.header(mediaType))
		if err == nil {
			_, err = io.Copy(part, src)
		}
		if err != nil {
			return nil, "", exit.CurlRead.Mark(fmt.Errorf("-F: %w", err))
		}
		if large != nil {
			catchUp()
			body = append(body, large)
		}
	}
	if err := w.Close(); err != nil {
		return nil, "", fmt.Errorf("-F: %w", err)
	}
	catchUp()
	return body.reader(), contentType, nil
}

func (f Field) header(mediaType string) textproto.MIMEHeader {
	disposition := "form-data"
	if mediaType != formData {
		disposition = "attachment"
	}
	disposition += `; name="` + escapeName(f.name) + `"`
	if f.hasFilename {
		disposition += `; filename="` + escapeName(f.filename) + `"`
	}
	header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
	// Plain text is what a field without a type is taken for.
	if f.contentType != "" && (f.hasFilename || f.typeGiven || f.contentType != "text/plain") {
		header.Set("Content-Type", f.contentType)
	}
	return header
}
