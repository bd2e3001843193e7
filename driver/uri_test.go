package driver

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

type options = map[string]string

var goodURIs = map[string]hal.URI{
	"amdgpu":                              {Driver: "amdgpu"},
	" AMDGPU\n":                           {Driver: "amdgpu"},
	"amdgpu:":                             {Driver: "amdgpu"},
	"amdgpu://":                           {Driver: "amdgpu"},
	"local/":                              {Driver: "local"},
	"local?":                              {Driver: "local"},
	"amdgpu:1":                            {Driver: "amdgpu", Path: "1"},
	"amdgpu : 1":                          {Driver: "amdgpu", Path: "1"},
	"cuda://0/":                           {Driver: "cuda", Path: "0"},
	"amdgpu://*":                          {Driver: "amdgpu", Path: "*"},
	"amdgpu://0, 1,":                      {Driver: "amdgpu", Path: "0,1"},
	"amdgpu:// 0 ,1 , /":                  {Driver: "amdgpu", Path: "0,1"},
	"amdgpu://GPU-4b2C":                   {Driver: "amdgpu", Path: "GPU-4b2C"},
	"amdgpu://0000:c1:00.0":               {Driver: "amdgpu", Path: "0000:c1:00.0"},
	"amdgpu:0000:c1:00.0":                 {Driver: "amdgpu", Path: "0000:c1:00.0"},
	"vgpu://gfx90a:xnack+":                {Driver: "vgpu", Path: "gfx90a:xnack+"},
	"amdgpu?runtime=native":               {Driver: "amdgpu", Options: options{"runtime": "native"}},
	"amdgpu://0/? Runtime = rocr &":       {Driver: "amdgpu", Path: "0", Options: options{"runtime": "rocr"}},
	"vgpu://gfx942?gpus=2&VRAM=4GiB":      {Driver: "vgpu", Path: "gfx942", Options: options{"gpus": "2", "vram": "4GiB"}},
	"my-npu_2?target=gfx90a:xnack+&p=a/b": {Driver: "my-npu_2", Options: options{"target": "gfx90a:xnack+", "p": "a/b"}},
}

var badURIs = map[string]string{
	"":                              "driver's name",
	"0":                             "driver's name",
	"://0":                          "driver's name",
	"amdgpu/0":                      "driver's name",
	"amdgpu 0":                      "driver's name",
	"amdgpu://0,,1":                 "empty item",
	"amdgpu://,1":                   "empty item",
	"amdgpu://0&runtime=rocr":       "put a '?'",
	"vgpu?check":                    `"check" has no value`,
	"vgpu?check= ":                  `"check" has no value`,
	"vgpu?=on":                      `"=on" has no name`,
	"vgpu?gpus=1&GPUS=1":            `"gpus" is given twice`,
	"vgpu?gpus=2?vram=1GiB":         `"gpus" runs into another`,
	"vgpu?gpus=2,vram=1GiB":         `"gpus" runs into another`,
	strings.Repeat("a", 4097):       "the limit is 4096",
	strings.Repeat("amdgpu", 1<<10): "6144 bytes",
}

func TestParseURI(t *testing.T) {
	for s, want := range goodURIs {
		got, err := ParseURI(s)
		assert.NoError(t, err)
		assert.Equal(t, want, got, "%q", s)
	}
	for s, want := range badURIs {
		_, err := ParseURI(s)
		require.ErrorIs(t, err, hal.ErrInvalidArgument, "%q", s)
		assert.ErrorContains(t, err, want)
		assert.Less(t, len(err.Error()), 200)
	}
}

// What ParseURI accepts, written out again, means the same.
func FuzzParseURI(f *testing.F) {
	for s := range goodURIs {
		f.Add(s)
	}
	for s := range badURIs {
		f.Add(s)
	}
	f.Add("a:0/ /")
	f.Add("a:0, / /")
	f.Fuzz(func(t *testing.T, s string) {
		uri, err := ParseURI(s)
		if err != nil {
			require.ErrorIs(t, err, hal.ErrInvalidArgument)
			return
		}
		written := uri.Driver + "://" + uri.Path + "?"
		for key, value := range uri.Options {
			written += key + "=" + value + "&"
		}
		again, err := parseURI(written)
		require.NoError(t, err)
		require.Equal(t, uri, again)
	})
}

func TestCheckOptions(t *testing.T) {
	uri := hal.URI{Driver: "vgpu", Options: options{"vram": "1GiB", "gpu": "2"}}
	assert.NoError(t, CheckOptions(uri, "gpu", "vram", "check"))
	assert.NoError(t, CheckOptions(hal.URI{Driver: "local"}))

	err := CheckOptions(uri, "vram", "gpus")
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	assert.ErrorContains(t, err, `driver "vgpu" has no option "gpu"; it takes gpus, vram`)
	assert.ErrorContains(t, CheckOptions(uri), "it takes none")
}
