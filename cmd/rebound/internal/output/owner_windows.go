package output

import (
	"io/fs"
	"os"
)

func keepOwner(*os.File, fs.FileInfo) {}

func ours(_ string, info fs.FileInfo) bool { return info.Mode().IsRegular() }
