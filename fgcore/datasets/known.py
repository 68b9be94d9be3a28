"""Names and terms of the public data sets."""

from itertools import accumulate

MODELNET10 = frozenset(
    {"bathtub", "bed", "chair", "desk", "dresser", "monitor", "night_stand", "sofa", "table", "toilet"}
)
MODELNET40 = MODELNET10 | {
    *("airplane", "bench", "bookshelf", "bottle", "bowl", "car", "cone", "cup", "curtain", "door"),
    *("flower_pot", "glass_box", "guitar", "keyboard", "lamp", "laptop", "mantel", "person", "piano"),
    *("plant", "radio", "range_hood", "sink", "stairs", "stool", "tent", "tv_stand", "vase", "wardrobe"),
    "xbox",
}
MODELNET_KINDS = {MODELNET10: "modelnet10", MODELNET40: "modelnet40"}
MODELNET_TERMS = "ModelNet (Wu et al., CVPR 2015): for academic research only."

# In the order of the data set's 16 category labels and 50 global part ids.
SHAPENET_PARTS = {
    "airplane": ("body", "wing", "tail", "engine"),
    "bag": ("handle", "body"),
    "cap": ("panel", "peak"),
    "car": ("roof", "hood", "wheel", "body"),
    "chair": ("back", "seat", "leg", "arm"),
    "earphone": ("earpiece", "headband", "cable"),
    "guitar": ("head", "neck", "body"),
    "knife": ("blade", "handle"),
    "lamp": ("base", "shade", "canopy", "pole"),
    "laptop": ("keyboard", "screen"),
    "motorbike": ("tank", "seat", "wheel", "handlebar", "light", "body"),
    "mug": ("handle", "body"),
    "pistol": ("barrel", "handle", "trigger"),
    "rocket": ("body", "fin", "nose"),
    "skateboard": ("wheel", "deck", "truck"),
    "table": ("top", "leg", "support"),
}
SHAPENET_FIRST_PART_IDS = dict(
    zip(SHAPENET_PARTS, accumulate(map(len, SHAPENET_PARTS.values()), initial=0), strict=False)
)
SHAPENET_TERMS = (
    "ShapeNetPart (labels by Yi et al., SIGGRAPH Asia 2016, on ShapeNet by Chang et al., 2015): "
    "for non-commercial research."
)

# WordNet synset offsets of ShapeNetCore, versions 1 and 2.
SHAPENET_SYNSETS = {
    "02691156": "airplane",
    "02747177": "trash_bin",
    "02773838": "bag",
    "02801938": "basket",
    "02808440": "bathtub",
    "02818832": "bed",
    "02828884": "bench",
    "02834778": "bicycle",
    "02843684": "birdhouse",
    "02858304": "boat",
    "02871439": "bookshelf",
    "02876657": "bottle",
    "02880940": "bowl",
    "02924116": "bus",
    "02933112": "cabinet",
    "02942699": "camera",
    "02946921": "can",
    "02954340": "cap",
    "02958343": "car",
    "02992529": "cellphone",
    "03001627": "chair",
    "03046257": "clock",
    "03085013": "keyboard",
    "03207941": "dishwasher",
    "03211117": "display",
    "03261776": "earphone",
    "03325088": "faucet",
    "03337140": "file_cabinet",
    "03467517": "guitar",
    "03513137": "helmet",
    "03593526": "jar",
    "03624134": "knife",
    "03636649": "lamp",
    "03642806": "laptop",
    "03691459": "loudspeaker",
    "03710193": "mailbox",
    "03759954": "microphone",
    "03761084": "microwave",
    "03790512": "motorbike",
    "03797390": "mug",
    "03928116": "piano",
    "03938244": "pillow",
    "03948459": "pistol",
    "03991062": "flower_pot",
    "04004475": "printer",
    "04074963": "remote",
    "04090263": "rifle",
    "04099429": "rocket",
    "04225987": "skateboard",
    "04256520": "sofa",
    "04330267": "stove",
    "04379243": "table",
    "04401088": "telephone",
    "04460130": "tower",
    "04468005": "train",
    "04530566": "watercraft",
    "04554684": "washer",
}
SHAPENETCORE_TERMS = "ShapeNetCore (Chang et al., 2015): for non-commercial research."

# In label order.
SCANOBJECTNN_CLASSES = (
    *("bag", "bin", "box", "cabinet", "chair", "desk", "display", "door", "shelf", "table"),
    *("bed", "pillow", "sink", "sofa", "toilet"),
)
SCANOBJECTNN_TERMS = "ScanObjectNN (Uy et al., ICCV 2019): under its publisher's terms of use."
