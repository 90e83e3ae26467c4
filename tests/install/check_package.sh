#!/usr/bin/env bash
# check_package.sh FILE.deb: has Debian's and the desktop's own tools judge the package, without installing it.
set -euo pipefail

fixtures=$(realpath "$(dirname "$0")/../fixtures")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
dpkg-deb --extract "$1" "$work"
share=$work/usr/share

lintian --allow-root --fail-on error,warning "$1"
desktop-file-validate "$share/applications/emberscope.desktop"
appstreamcli validate --no-net "$share"/metainfo/*.xml

bash -n "$share"/bash-completion/completions/emberscope{,-cli}
for script in "$share"/zsh/vendor-completions/*; do zsh -n "$script"; done
fish --no-config -c "source $share/fish/vendor_completions.d/emberscope-cli.fish
    complete -C 'emberscope-cli convert a b --precision h'" | grep -q ^half

export XDG_DATA_HOME=$share
cp /usr/share/mime/packages/freedesktop.org.xml "$share/mime/packages/"
update-mime-database "$share/mime"

# expect TYPE FILE [NAME]: the file has that type, under its own name or this one.
expect() {
    local copy=$work/${3:-$(basename "$2")} found
    cp "$2" "$copy"
    found=$(gio info --attributes standard::content-type "$copy" | sed -n 's/.*content-type: //p')
    [[ $found == "application/$1" ]] && return
    echo "$2 as ${copy##*/} is $found, not application/$1" >&2
    return 1
}

for record in "$fixtures"/burn/0.{13,21}/{adam-{half,full},state-double}.{bin,mpk}; do
    expect x-burn-record "$record"
    expect x-burn-record "$record" renamed
done
expect x-burn-record+gzip "$fixtures/burn/0.21/tree-full.mpk.gz"
expect x-burn-record "$fixtures/burn/0.21/tree-full.json" renamed
for name in "" renamed; do
    expect x-burnpack "$fixtures/burn/0.21/tree-full.bpk" $name
    expect x-safetensors "$fixtures/burn/0.21/tree-full.safetensors" $name
    expect x-pytorch "$fixtures/peers/state.pt" $name
    expect x-pytorch "$fixtures/peers/state-old.pt" $name
    expect x-gguf "$fixtures/peers/blocks.gguf" $name
    expect x-npy "$fixtures/peers/not-finite.npy" $name
done
expect x-pytorch "$fixtures/peers/state.pt" pytorch_model.bin
expect x-pytorch-export "$fixtures/goldens/programs/exported_cond.pt2"
expect x-onnx "$fixtures/peers/model.onnx"
expect x-npz "$fixtures/peers/stored.npz"
expect x-carton "$share/emberscope/samples/fashion-mnist.carton"

update-desktop-database "$share/applications"
[[ $(PATH=$work/usr/bin:$PATH xdg-mime query default application/x-burnpack) == emberscope.desktop ]]

# What is not a model stays with the programs that had it.
expect json "$fixtures/recipes/version-1.json"
expect octet-stream "$fixtures/peers/external.data" firmware.bin
expect zip "$fixtures/peers/stored.npz" archive.zip
echo "The package passed its checks."
